#pragma once

#include <span>
#include <string>

#include "train/checkpoint/checkpoint.h"

/// The pickles through which PyTorch reads a sharded checkpoint. They are written here, since
/// neither the driver nor a thread that writes a checkpoint may call Python.
namespace headrace::train {

/// The `data.pkl` of an archive whose record `data/0` holds the piece.
std::string tensor_pickle(const Piece& piece);

/// The file `.metadata` of `torch.distributed.checkpoint`, for the entries of all shards.
std::string checkpoint_metadata(std::span<const StoredEntry> entries);

}  // namespace headrace::train
