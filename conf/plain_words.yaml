# What replaces the packaged words when a study is not about cards. Whatever you set yourself is left alone.

# With documents, with no corpus, or with a server of your own.
any:
  cue:
    text: Before you answer, call the tools to look the answer up, instead of answering from memory.

documents:
  prompt:
    part: |
      Above is part {{ part }} of {{ parts }} of the collection. Each passage begins with its document's id.
      Answer from this part alone and name the ids that you used, or say that nothing in it fits.

      {{ request }}
  tasks:
    scorer:
      _target_: cuelab.sim.scoring.documents.DocumentScorer
    templates:
      names: Your final answer should list at most 20 exact document ids, the best first, one on each line.

# The toolsets over documents, by the class that each replaces. A null removes a key.
toolsets:
  cuelab.toolsets.search.toolset.SearchToolset: &search
    _target_: cuelab.toolsets.document_tools.DocumentSearch
    instructions: This server holds a collection of documents.
    descriptions:
      search_documents: >-
        Searches the documents by what they say. Returns the best passages first, each under the id of its
        document.
      get_document: Returns the text of one document, or near ids.
      <<: &card_tools {search_cards: null, get_card: null, find_similar: null}
    parameters:
      search_documents:
        queries: One to four descriptions of the passage wanted. Their results are merged.
        limit: The most passages to return.
      get_document:
        id: The document's id.
        page: The page of a long document, from 1.
      <<: *card_tools
    advice: |
      Write each query as the passage that you hope to find, and send several wordings in one call. Read each
      result: a passage can share a query's words without answering it. Open a document to see what surrounds
      a passage.
  cuelab.toolsets.search.toolset.OracleToolset:
    <<: *search
    _target_: cuelab.toolsets.document_tools.DocumentOracle
  cuelab.toolsets.grep.GrepToolset:
    _target_: cuelab.toolsets.document_tools.DocumentGrep
    instructions: This server holds a collection of documents.
    descriptions:
      grep: >-
        Finds the passages that match a regular expression. Returns one page of them, each under the id of
        its document.
    advice: |
      A pattern is matched against one passage at a time, whose first line is its document's id: ^ and $ match
      at each line, and (?s) lets a dot cross lines.
      Matches are not ranked, so write the words that the text itself would use, and join several wordings
      with |. If nothing matches, loosen the pattern.
