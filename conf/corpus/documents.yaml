# @package _global_
# Your own documents from corpus.path: a folder of text or Markdown, or JSON Lines with id and text.
defaults:
  - /entries: documents
  - _self_
corpus:
  _target_: cuelab.toolsets.corpus.documents.Documents
