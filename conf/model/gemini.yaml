# Google's Gemini, through its OpenAI-compatible address. Add model.name.
defaults:
  - _self_
  - optional /room@_here_: ${tasks}
_target_: cuelab.agents.providers.services.GeminiModel
base_url: https://generativelanguage.googleapis.com/v1beta/openai
api_key_env: GEMINI_API_KEY
max_tokens: 16000 # Thinking counts towards it.
