# Any model through OpenAI Responses. Add model.name.
_target_: cuelab.agents.providers.responses.ResponsesModel
api_key_env: OPENAI_API_KEY
