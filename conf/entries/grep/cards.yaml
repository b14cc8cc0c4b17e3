_target_: cuelab.toolsets.magic.card_tools.GrepToolset
instructions: This server holds a file of Magic cards.
descriptions:
  grep: >-
    Finds the cards whose text matches a regular expression. Returns one page of them, in file order.
advice: |
  In the card file, a card's name, mana cost, type line and rules text stand on separate lines, in that
  order. A cost is written like {1}{R}, so escape the braces. A pattern is matched against one card at a
  time: ^ and $ match at each line, and (?s) lets a dot cross lines.
  Matches are not ranked or filtered, so put every condition into the pattern, and write the words that
  rules text would use, not a player's slang. Join several wordings with |. If nothing matches, loosen it.
  For example, one-mana green instants that pump: (?s)^\{G\}$.*^Instant.*gets \+\d
