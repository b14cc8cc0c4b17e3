# Any model through Anthropic Messages. Add model.name.
_target_: cuelab.agents.providers.anthropic.AnthropicModel
api_key_env: ANTHROPIC_API_KEY
