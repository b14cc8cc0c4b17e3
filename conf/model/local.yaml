# Any server that speaks Chat Completions. It is sent no key unless model.api_key_env names one.
_target_: cuelab.agents.providers.chat.ChatModel
name: local
base_url: http://127.0.0.1:8080/v1
