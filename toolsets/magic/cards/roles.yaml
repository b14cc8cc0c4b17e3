# What the generator builds cards from. A role has several wordings, and near misses that share its words
# without doing its job.
#
#   colors    where the role is usual; C is colourless
#   forms     the kinds of card that carry it, when not all do
#   effects   sentences that a spell, a trigger or an activated ability can carry
#   statics   whole abilities of a permanent
#   implies   broader roles
#
# <n> is a small number, <N> the same in words, <mana> a mana symbol, <kin> a creature type, ~ the card.
creature-removal:
  colors: WB
  implies: [removal]
  effects:
    - Destroy target creature.
    - Exile target creature with power <n> or greater.
    - Target creature gets -<n>/-<n> until end of turn.
    - Target opponent sacrifices a creature of their choice.
    - Put target attacking creature on the bottom of its owner's library.
  misses:
    - Destroy target creature you control, then scry <n>.
    - Target creature gets -<n>/-0 until end of turn.
    - Exile target creature token you control, then scry <n>.
sweeper:
  colors: WBR
  implies: [removal]
  effects:
    - Destroy all creatures.
    - All creatures get -<n>/-<n> until end of turn.
    - ~ deals <n> damage to each creature.
    - Exile each creature with mana value <n> or less.
    - Each player chooses a creature they control, then sacrifices the rest.
  misses:
    - Untap all creatures you control.
    - All creatures lose flying until end of turn.
    - Each creature must attack this turn if able.
artifact-removal:
  colors: RGW
  implies: [removal]
  effects:
    - Destroy target artifact.
    - Exile target artifact or enchantment.
    - The owner of target artifact shuffles it into their library.
    - Each opponent sacrifices an artifact of their choice.
  misses:
    - Untap target artifact.
    - Target artifact loses all abilities until end of turn.
bounce:
  colors: U
  implies: [removal]
  effects:
    - Return target creature to its owner's hand.
    - Return up to <N> target nonland permanents to their owners' hands.
    - Put target creature an opponent controls into its owner's hand.
  misses:
    - Return a land you control to its owner's hand.
    - Return ~ to its owner's hand at the beginning of the next end step.
burn:
  colors: R
  implies: [removal]
  effects:
    - ~ deals <n> damage to any target.
    - ~ deals <n> damage to target creature or planeswalker.
    - ~ deals damage equal to the number of Mountains you control to any target.
    - ~ deals <n> damage divided as you choose among one or two targets.
  misses:
    - ~ deals <n> damage to you. Scry <n>.
    - Damage can't be prevented this turn.
counterspell:
  colors: U
  forms: [Instant]
  effects:
    - Counter target spell.
    - Counter target noncreature spell unless its controller pays {<n>}.
    - Exile target spell with mana value <n> or less.
    - Choose target spell. Its owner puts it on the bottom of their library.
  misses:
    - Target spell can't be countered.
    - Remove a counter from target permanent.
    - Target spell becomes the color of your choice.
combat-trick:
  colors: GRW
  forms: [Instant]
  effects:
    - Target creature gets +<n>/+<n> until end of turn.
    - Target blocking creature gains first strike and deathtouch until end of turn.
    - Double the power of target attacking creature until end of turn.
    - Untap target creature. It gets +1/+<n> and gains reach until end of turn.
  misses:
    - Target creature becomes a <kin> until end of turn.
ramp:
  colors: GGC
  effects:
    - Search your library for a basic land card, put it onto the battlefield tapped, then shuffle.
    - You may put a land card from your hand onto the battlefield.
    - Reveal cards from the top of your library until you reveal a Forest. Put it onto the battlefield.
  statics:
    - "{T}: Add <mana>."
    - "{T}: Add one mana of any color."
    - You may play an additional land on each of your turns.
  misses:
    - Target land becomes a Forest until end of turn.
    - Look at the top card of your library. If it's a land card, you may put it on the bottom.
draw:
  colors: UUBG
  effects:
    - Draw <N> cards.
    - You draw <N> cards and you lose <n> life.
    - Look at the top five cards of your library. Put two of them into your hand and the rest on the bottom.
    - Draw a card for each <kin> you control.
  statics:
    - Whenever a <kin> you control deals combat damage to a player, draw a card.
  misses:
    - Players can't draw more than one card this turn.
    - Look at the top <N> cards of your library, then put them back in any order.
tutor:
  colors: BUW
  effects:
    - Search your library for a card, put that card into your hand, then shuffle.
    - Search your library for a <kin> card, reveal it, then shuffle and put it on top.
    - Name a card. Reveal cards from your library until you reveal it, put it into your hand, then shuffle.
  misses:
    - Your opponents can't search libraries this turn.
    - Target player shuffles their library, then reveals its top card.
reanimate:
  colors: BBW
  effects:
    - Return target creature card from your graveyard to the battlefield.
    - Put target creature card from a graveyard onto the battlefield under your control.
    - Choose a <kin> card in your graveyard. It enters tapped with a finality counter on it.
  misses:
    - Creature cards in graveyards are <kin> cards in addition to their other types this turn.
    - Put target creature card from your graveyard on the bottom of your library.
regrowth:
  colors: GB
  effects:
    - Return target card from your graveyard to your hand.
    - Return up to <N> target permanent cards from your graveyard to your hand.
    - Choose a card at random in your graveyard and put it into your hand.
  misses:
    - Put a card from your hand into your graveyard, then scry <n>.
lifegain:
  colors: WWG
  effects:
    - You gain life equal to the number of creatures you control.
    - Double your life total.
    - You gain 2 life for each <kin> you control.
  statics:
    - Whenever another creature you control enters, you gain 1 life.
  misses:
    - Your opponents can't gain life this turn.
    - Target opponent gains <n> life. Scry <n>.
discard:
  colors: B
  effects:
    - Target opponent discards <N> cards.
    - Target player reveals their hand. You choose a nonland card from it and exile that card.
    - Each opponent discards a card at random.
  misses:
    - Discard a card, then scry <n>.
    - Look at target opponent's hand.
mill:
  colors: UB
  effects:
    - Target opponent mills <N> cards.
    - Each opponent puts the top <N> cards of their library into their graveyard.
    - Target player mills half their library, rounded down.
  misses:
    - Look at the top <N> cards of target opponent's library.
token-maker:
  colors: WGR
  effects:
    - Create <N> 1/1 <kin> creature tokens.
    - Create a <n>/<n> <kin> creature token with vigilance.
    - Create a token that's a copy of target creature you control.
  statics:
    - At the beginning of your end step, create a 1/1 <kin> creature token.
  misses:
    - Creature tokens can't block this turn.
sacrifice-outlet:
  colors: BRC
  statics:
    - "Sacrifice a creature: Scry 1."
    - "{1}, Sacrifice another creature: Put a charge counter on ~."
    - "Sacrifice a <kin>: ~ gains indestructible until end of turn."
  misses:
    - Spells your opponents control can't cause you to sacrifice a creature this turn.
death-payoff:
  colors: BBR
  statics:
    - Whenever another creature you control dies, each opponent loses 1 life.
    - Whenever a <kin> is put into your graveyard from the battlefield, target player loses <n> life.
    - At the beginning of your end step, each opponent loses life equal to the number of creatures that died this turn.
  misses:
    - If a creature would die this turn, its controller scries 1 first.
graveyard-hate:
  colors: WBC
  effects:
    - Exile target player's graveyard.
    - Exile up to <N> target cards from a single graveyard.
    - Each opponent shuffles their graveyard into their library.
  statics:
    - If a card would be put into an opponent's graveyard from anywhere, exile it instead.
  misses:
    - Exile <N> cards from your graveyard, then scry <n>.
fog:
  colors: GW
  forms: [Instant]
  effects:
    - Prevent all combat damage that would be dealt this turn.
    - Remove all attacking creatures from combat.
    - Attacking creatures assign no combat damage this turn.
  misses:
    - Combat damage can't be prevented this turn.
anthem:
  colors: WWGC
  statics:
    - Creatures you control get +1/+1.
    - Other <kin> creatures you control get +<n>/+0.
    - Each other creature you control enters with an additional +1/+1 counter on it.
  misses:
    - Creatures you control become the color of your choice until end of turn.
theft:
  colors: RU
  effects:
    - Gain control of target creature until end of turn. Untap it. It gains haste.
    - Exchange control of target creature you control and target creature an opponent controls.
    - You control target creature an opponent owns until your next turn.
  misses:
    - Target opponent gains control of target land you control. Scry <n>.
blink:
  colors: WU
  effects:
    - Exile target creature you control, then return it to the battlefield under its owner's control.
    - Exile any number of <kin> permanents you own. Return them at the beginning of the next end step.
  misses:
    - Creatures entering this turn don't cause abilities to trigger.
protection:
  colors: WG
  forms: [Instant]
  effects:
    - Target creature you control gains hexproof and indestructible until end of turn.
    - Target creature you control gains protection from the color of your choice until end of turn.
    - Up to <N> target permanents you control phase out.
  misses:
    - Creatures your opponents control lose hexproof and indestructible until end of turn.
