_target_: cuelab.toolsets.search.late_interaction.LateInteractionEngine
model: lightonai/mLateOn
revision: null
