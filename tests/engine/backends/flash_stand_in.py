"""flash-attn's call on a CPU. It enforces that package's constraints, and gives the answer."""

import torch


def flash_attn_varlen_func(
    q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, *,
    causal=False, window_size=(-1, -1), block_table=None,
):  # fmt: skip
    lengths = _lengths(cu_seqlens_k)
    window = (window_size[0], 0) if causal else window_size
    return _attend(q, k, v, cu_seqlens_q, lengths, max_seqlen_q, max_seqlen_k, window, block_table)


def _lengths(starts):
    assert starts.dtype == torch.int32
    assert starts.is_contiguous()
    assert starts[0] == 0
    return starts.diff().tolist()


def _attend(queries, keys, values, query_starts, key_lengths, max_q, max_k, window, block_table):
    assert queries.dtype == keys.dtype == values.dtype in (torch.float16, torch.bfloat16)
    assert queries.stride(-1) == keys.stride(-1) == values.stride(-1) == 1
    _, heads, size = queries.shape
    assert keys.shape == values.shape
    assert keys.shape[-1] == size <= 256
    assert size % 8 == heads % keys.shape[-2] == 0
    query_lengths = _lengths(query_starts)
    assert max(query_lengths) <= max_q
    assert max(key_lengths) <= max_k
    pages, page_size, _, _ = keys.shape
    assert page_size % 256 == 0
    assert (block_table.dtype, block_table.stride(-1)) == (torch.int32, 1)
    assert block_table.shape[1] * page_size >= max_k
    assert 0 <= block_table.min() <= block_table.max() < pages
    sequences = [
        (keys[table].flatten(0, 1)[:length], values[table].flatten(0, 1)[:length])
        for table, length in zip(block_table.long(), key_lengths, strict=True)
    ]

    outputs = []
    for q, pair in zip(queries.split(query_lengths), sequences, strict=True):
        k, v = (part.float().repeat_interleave(heads // part.shape[1], dim=1) for part in pair)
        # The mask aligns bottom-right: the last query sits on the last key.
        behind = torch.arange(len(k) - len(q), len(k))[:, None] - torch.arange(len(k))
        left, right = (side if side >= 0 else len(k) for side in window)
        scores = torch.einsum("qhd,khd->hqk", q.float(), k) / size**0.5
        scores.masked_fill_((behind > left) | (-behind > right), -torch.inf)
        outputs.append(torch.einsum("hqk,khd->qhd", scores.softmax(dim=-1), v))
    return torch.cat(outputs).to(queries.dtype)
