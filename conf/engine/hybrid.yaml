_target_: cuelab.toolsets.search.hybrid.HybridEngine
model: lightonai/mLateOn
revision: null
