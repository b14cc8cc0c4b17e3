# What players ask for. The phrasings are model-written.
#
#   tags     the tags that list such cards. The first that the corpus has, and that looks complete, is used
#   pattern  otherwise, this RE2 pattern over the rules text makes the answer list
#   asks     a deck's problem, in a player's words
#   does     what one such card does, to follow "that"
creature-removal:
  tags: [creature-removal]
  pattern: '(destroy|exile) (up to one |another )?target (\w+ ){0,2}creature(\.| with| or| an opp| that| you don)|target creature( an opponent controls)? gets -[\dx]+/-[1-9x]|(player|opponent) sacrifices a creature'
  asks: [keeps losing to one big threat that I can't get off the table, is short on spot removal for creatures]
  does: [kills a single creature, gets rid of one enemy creature]
sweeper:
  tags: [sweeper]
  pattern: '(destroy|exile) (all|each) (\w+ )?creatures?|all creatures get -[\dx]+/-[1-9x]|damage to each creature'
  asks: [gets overrun by go-wide boards and needs a reset button, has no board wipes]
  does: [wipes the board, clears away many creatures at once]
artifact-removal:
  tags: [artifact-removal]
  pattern: '(destroy|exile) (up to \w+ )?(target|all) artifacts?(\.|,| or| and| an opp)|sacrifices an artifact'
  asks: [has no answer to my friends' mana rocks and equipment, needs ways to blow up artifacts]
  does: [blows up an artifact, answers a mana rock or a piece of equipment]
bounce:
  tags: [bounce]
  pattern: 'return (up to \w+ |another )?target (\w+ )?(creature|permanent)s?( an opponent controls)? to (its|their) owner'
  asks: [wants tempo plays that make opponents recast their threats, could use some bounce]
  does: [bounces a threat, makes an opponent pick up a creature and recast it]
burn:
  tags: [burn]
  pattern: 'deals? ([\dx]+ damage|damage equal to [^.]*) to (any target|target creature)|damage divided as you choose'
  asks: [needs burn to pick off small creatures, wants more direct damage]
  does: [burns something, does direct damage]
counterspell:
  tags: [counterspell]
  pattern: 'counter target [^.]*spell'
  asks: [needs to stop combo pieces before they resolve, wants more permission to say no on the stack]
  does: [stops a spell from resolving, works as countermagic]
combat-trick:
  tags: [combat-trick, combat-tricks]
  pattern: '^target (\w+ )?creature( you control)? gets \+[\dx]+/\+[\dx]+[^.]* until end of turn'
  asks: [wants surprises that win a fight once blockers are declared, could use a few combat tricks]
  does: [pumps a creature in the middle of a fight, works as a combat trick]
ramp:
  tags: [ramp]
  pattern: 'search your library for [^.]*(land|forest) cards?[^.]*onto the battlefield|an additional land|land card from your hand onto the battlefield|^\{t\}: add '
  lands: false
  asks: [is too slow to get its expensive spells out, needs more ramp]
  does: [ramps me, gets me ahead on mana]
draw:
  tags: [draw]
  pattern: '(^|[,.:] |you (may )?)draw (a|two|three|four|x) cards?'
  asks: [runs out of gas by turn six, needs card advantage to refill my hand]
  does: [refills my hand, gives card advantage]
tutor:
  tags: [tutor]
  pattern: 'search your library for an? ((creature|artifact|enchantment|instant|sorcery|equipment|aura|legendary)[^.]* )?card'
  asks: [can never find its combo pieces, needs tutors to be more consistent]
  does: [tutors, fetches the exact card I need from my deck]
reanimate:
  tags: [reanimate]
  pattern: '(return|put) [^.]*target [^.]*creature cards? [^.]*graveyards? (on)?to the battlefield'
  asks: [wants to cheat dead fatties back into play, needs more reanimation]
  does: [reanimates, brings a dead creature straight back into play]
regrowth:
  tags: [regrowth]
  pattern: 'return [^.]*target [^.]*cards? from your graveyard to your hand'
  asks: [wants to get used cards back so that I can cast them again, needs recursion to hand]
  does: [buys back a used card, lets me pick a card back up from the yard]
lifegain:
  tags: [lifegain]
  pattern: 'you gain ([\dx]+ life|life equal|that much life)|double your life'
  asks: [dies to aggro before it stabilises and needs a cushion, wants more lifegain]
  does: [pads my life total, heals me]
discard:
  tags: [discard]
  pattern: '(opponent|target player|that player) discards'
  asks: [wants to strip my opponents' hands, needs hand disruption]
  does: [attacks an opponent's hand, works as hand disruption]
mill:
  tags: [mill]
  pattern: '(opponent|player) mills'
  asks: [tries to win by decking people, needs more ways to empty an opponent's deck]
  does: [helps to deck an opponent, eats away at an opponent's deck]
token-maker:
  tags: [token-maker]
  pattern: '(^|[,.:] |you (may )?)create [^.]*(creature tokens?|copy of target creature)'
  asks: [wants to go wide with lots of bodies, needs token makers]
  does: [gives me extra bodies, makes tokens]
sacrifice-outlet:
  tags: [sacrifice-outlet]
  pattern: 'sacrifice (a|another) creature[^.:\n]*:'
  asks: [is an aristocrats build with too few sac outlets, needs ways to kill off my own creatures at will]
  does: [works as a sac outlet, lets me cash in my own creatures at will]
death-payoff:
  tags: [death-payoff]
  pattern: 'whenever [^.]*creatures?[^.]* dies?, [^.]*(loses [\dx] life|damage to)'
  asks: [sacrifices plenty of creatures but has no way to turn that into a win, needs aristocrats payoffs]
  does: [drains opponents as creatures die, works as an aristocrats payoff]
graveyard-hate:
  tags: [graveyard-hate]
  pattern: "exile [^.]*(target player's|target opponent's|each opponent's|all|a single|from a) graveyards?|opponent's graveyard from anywhere, exile"
  asks: [keeps losing to a reanimator player, needs graveyard hate]
  does: [hoses graveyards, shuts down a reanimator deck]
fog:
  tags: [fog]
  pattern: 'prevent all combat damage that would be dealt this turn'
  asks: [needs to survive one lethal alpha strike, wants a few fogs]
  does: [blanks a whole attack, works as a fog]
anthem:
  tags: [anthem]
  pattern: '(?m)^(other )?(\w+ )?creatures you control get \+\d/\+\d(\.| and have)'
  asks: [makes lots of small creatures that need a lasting boost, needs anthems or lords]
  does: [buffs my whole team for good, works as an anthem]
theft:
  tags: [theft]
  pattern: '(gain|exchange) control of (up to \w+ )?target (\w+ )?(creature|permanent)|you control enchanted creature'
  asks: [wants to beat people with their own creatures, needs more ways to steal things]
  does: [steals a creature, lets me borrow an opponent's creature]
blink:
  tags: [blink, flicker]
  pattern: 'exile [^.]*(creature|permanent)s? you (control|own)(, then|\.) return'
  asks: [wants to reuse its ETB triggers, needs more flicker effects]
  does: [flickers my own creature, lets me reuse an ETB trigger]
protection:
  tags: [protection]
  pattern: 'target [^.]*(creature|permanent)[^.]* gains? [^.]*(hexproof|indestructible|protection from)|you control phases? out'
  asks: [falls apart whenever my commander eats removal, needs ways to save a key creature in response]
  does: [saves my creature from removal, keeps my commander safe for a turn]
