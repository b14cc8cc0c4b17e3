# Any model through OpenRouter. Add model.name, such as anthropic/claude-sonnet-5.5.
defaults:
  - _self_
  - optional /room@_here_: ${tasks}
_target_: cuelab.agents.providers.services.OpenRouterModel
base_url: https://openrouter.ai/api/v1
api_key_env: OPENROUTER_API_KEY
max_tokens: 16000 # Thinking counts towards it.
