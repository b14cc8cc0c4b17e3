# Any model through OpenAI Responses. Add model.name.
defaults:
  - _self_
  - optional /room@_here_: ${tasks}
_target_: cuelab.agents.providers.responses.ResponsesModel
api_key_env: OPENAI_API_KEY
max_tokens: 16000 # Thinking counts towards it.
stream: true
