# Your own documents from corpus.path: a folder of text or Markdown, or JSON Lines with id and text.
# The toolsets then use the words of plain_words.yaml.
_target_: cuelab.toolsets.corpus.documents.Documents
