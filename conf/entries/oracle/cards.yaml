_target_: cuelab.toolsets.magic.card_tools.OracleToolset
