# OpenAI's models on Azure. Add model.name (the deployment) and model.base_url.
defaults:
  - _self_
  - optional /room@_here_: ${tasks}
_target_: cuelab.agents.providers.services.AzureModel
api_key_env: AZURE_OPENAI_API_KEY
stream: true
max_tokens: 16000 # Thinking counts towards it.
