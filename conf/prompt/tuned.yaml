# The minimal prompt, and the chosen toolset's own advice.
system: |
  {% if tools %}
  You may make at most {{ tool_calls }} tool calls.
  {% endif %}
  {{ answer_format }}

  {{ advice }}
