_target_: cuelab.toolsets.magic.card_tools.SearchToolset
instructions: This server holds a database of Magic cards.
descriptions:
  search_cards: >-
    Searches the cards by what they do. Returns the best matches first, each with its cost, type, rules
    text and legality.
  get_card: Looks up one card by name. Returns its text, legalities and rulings, or near names.
  find_similar: Finds the cards that are most like a given card.
parameters:
  search_cards:
    queries: One to four descriptions of the cards wanted. Their results are merged.
    <<: &filters
      limit: The most cards to return.
      color_identity: Only cards whose color identity lies within these letters of WUBRG. C is colorless.
      format: Only cards that are legal in this format, such as commander.
      types: Only cards whose type line has all of these words.
      mana_value_min: The lowest mana value.
      mana_value_max: The highest mana value.
  get_card:
    name: The card's name.
  find_similar:
    card_name: The card to start from.
    <<: *filters
advice: |
  Write each query as the rules text that the card would have, not in a player's slang, and send several
  wordings in one call. Put colors, card types, mana values and the format into the filters, not into the
  query. Read each result's text: a card can share a query's words without doing its job.
