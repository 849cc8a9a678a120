"""Writes SmolLM2 as GGUF: FOLDER FILE. The converter that comes with llama.cpp would need PyTorch."""
import json
import sys
from pathlib import Path

import gguf
import numpy as np

folder = Path(sys.argv[1])
config = json.loads((folder / "config.json").read_text())
tokenizer = json.loads((folder / "tokenizer.json").read_text())

out = gguf.GGUFWriter(sys.argv[2], "llama")
out.add_context_length(config["max_position_embeddings"])
out.add_embedding_length(config["hidden_size"])
out.add_feed_forward_length(config["intermediate_size"])
out.add_block_count(config["num_hidden_layers"])
out.add_head_count(config["num_attention_heads"])
out.add_head_count_kv(config["num_key_value_heads"])
out.add_rope_freq_base(config["rope_theta"])
out.add_layer_norm_rms_eps(config["rms_norm_eps"])

vocabulary = tokenizer["model"]["vocab"]
special = {token["content"] for token in tokenizer["added_tokens"]}
tokens = sorted(vocabulary, key=vocabulary.get)
out.add_tokenizer_model("gpt2")
out.add_tokenizer_pre("smollm")
out.add_token_list(tokens)
out.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
out.add_add_bos_token(False)
gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(out)

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
data = np.memmap(folder / "model.safetensors", mode="r")
start = 8 + int(data[:8].view("<u8")[0])
for name, entry in json.loads(data[8:start].tobytes()).items():
    if name == "__metadata__":
        continue
    assert entry["dtype"] == "BF16", entry
    first, last = entry["data_offsets"]
    weights = (np.array(data[start + first:start + last]).view("<u2").astype("<u4") << 16).view("<f4").reshape(entry["shape"])
    if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp rotates neighbouring rows, not a head's two halves
        half = config["hidden_size"] // config["num_attention_heads"] // 2
        weights = weights.reshape(-1, 2, half, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
    name = names.get_name(name, try_suffixes=[".weight"])
    if weights.ndim == 1:
        out.add_tensor(name, weights)
    else:
        kind = gguf.GGMLQuantizationType.Q8_0
        out.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)

out.write_header_to_file()
out.write_kv_data_to_file()
out.write_tensors_to_file()
out.close()
