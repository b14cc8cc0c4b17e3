defaults: [openai, _self_]

name: gpt-6.2-sol
