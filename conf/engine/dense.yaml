_target_: cuelab.toolsets.search.dense.DenseEngine
model: sentence-transformers/all-MiniLM-L6-v2
revision: null
