defaults: [local, _self_]
max_tokens: 16000
