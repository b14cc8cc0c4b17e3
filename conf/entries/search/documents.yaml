_target_: cuelab.toolsets.search.documents.DocumentSearch
instructions: This server holds a collection of documents.
descriptions:
  search_documents: >-
    Searches the documents by what they say. Returns the best passages first, each under the id of its
    document.
  get_document: Returns the text of one document, or near ids.
parameters:
  search_documents:
    queries: One to four descriptions of the passage wanted. Their results are merged.
    limit: The most passages to return.
  get_document:
    id: The document's id.
    page: The page of a long document, from 1.
advice: |
  Write each query as the passage that you hope to find, and send several wordings in one call. Read each
  result: a passage can share a query's words without answering it. Open a document to see what surrounds
  a passage.
