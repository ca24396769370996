"""The ATen operators whose own kernels keep the promise. So does every view.

A name stands for its in-place, ``out=`` and ``foreach`` forms too.
"""

_MAKING = """
empty empty_like empty_strided empty_permuted new_empty new_empty_strided zeros zeros_like new_zeros ones
ones_like new_ones full full_like new_full scalar_tensor eye fill zero resize resize_as set lift_fresh_copy
tril_indices triu_indices _efficientzerotensor
"""
_MOVING = """
clone copy _to_copy _pin_memory _unsafe_view cat stack repeat repeat_interleave flip roll tril triu diag_embed
constant_pad_nd reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d
replication_pad3d pixel_shuffle pixel_unshuffle channel_shuffle im2col unsafe_split unsafe_split_with_sizes
slice_backward select_backward diagonal_backward slice_scatter select_scatter diagonal_scatter
as_strided_scatter squeeze unsqueeze t transpose as_strided detach rot90 block_diag masked_scatter_backward
_chunk_cat
"""
# Where elements tie, every device picks the first.
_CHOOSING = """
where masked_fill masked_select masked_scatter index _unsafe_index index_select index_fill gather take
embedding nonzero nonzero_static argmax argmin searchsorted bucketize max_pool2d_with_indices
max_pool3d_with_indices adaptive_max_pool2d adaptive_max_pool3d nan_to_num
"""
_TESTING = """
eq ne lt le gt ge equal allclose isnan isinf isposinf isneginf signbit isin any all count_nonzero logical_and
logical_or logical_not logical_xor _is_all_true _is_any_true
"""
# These never round.
_EXACT = """
neg abs sign sgn floor ceil trunc bitwise_and bitwise_or bitwise_xor bitwise_not bitwise_left_shift
bitwise_right_shift __lshift__ __rshift__ __ilshift__ __irshift__
"""
_ASKING = """
_local_scalar_dense is_pinned is_same_size is_set_to _has_same_storage_numel record_stream _assert_async
_assert_scalar _assert_tensor_metadata
"""
SAFE = frozenset(" ".join([_MAKING, _MOVING, _CHOOSING, _TESTING, _EXACT, _ASKING]).split())

_ARITHMETIC = """
add sub rsub mul pow floor_divide remainder fmod round clamp clamp_min clamp_max maximum minimum relu sum prod
cumsum cumprod cummax cummin amax amin aminmax max min arange bincount mm bmm mv dot addmm addmv baddbmm
index_add scatter_add scatter_reduce _unique _unique2 unique_consecutive unique_dim
"""
# These are safe where no argument and no result is a float.
SAFE_FOR_INTEGERS = frozenset(_ARITHMETIC.split())

_COLLECTIVES = """
broadcast_ allgather_ _allgather_base_ allgather_into_tensor_coalesced_ alltoall_ alltoall_base_ gather_
scatter_ send recv_ recv_any_source_ barrier monitored_barrier_
"""
# Those of torch.distributed that only move data.
SAFE_COLLECTIVES = frozenset(_COLLECTIVES.split())
