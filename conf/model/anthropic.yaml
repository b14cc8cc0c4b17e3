# Any model through Anthropic Messages. Add model.name.
defaults:
  - _self_
  - optional /room@_here_: ${tasks}
_target_: cuelab.agents.providers.anthropic.AnthropicModel
api_key_env: ANTHROPIC_API_KEY
max_tokens: 16000 # Thinking counts towards it.
stream: true
