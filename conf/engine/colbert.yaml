_target_: cuelab.toolsets.search.late_interaction.LateInteractionEngine
model: colbert-ir/colbertv2.0
revision: null
