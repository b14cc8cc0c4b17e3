# A model of the Ollama on this computer. Add model.name.
_target_: cuelab.agents.providers.chat.ChatModel
base_url: http://127.0.0.1:11434/v1
price: {input: 0, output: 0}
