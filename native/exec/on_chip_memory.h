#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>
#include <utility>

#include "abi/marks.h"
#include "exec/host_cache.h"

namespace jumar {

constexpr uint8_t kPoison = 0xFF;

// Remembers, to a 64th of a memory, which parts must be restored before it is used again.
class DirtyPages {
 public:
  void resize(int64_t size) {
    size_ = size;
    for (shift_ = 6; (int64_t{64} << shift_) < size;) ++shift_;
  }

  void mark(int64_t start, int64_t end) {
    pages_ |= (~uint64_t{0} << (start >> shift_)) & (~uint64_t{0} >> (63 - ((end - 1) >> shift_)));
  }

  // Calls restore(start, size) for each dirty page.
  template <typename Restore>
  void clean(Restore restore) {
    for (; pages_ != 0; pages_ &= pages_ - 1) {
      const int64_t start = int64_t{__builtin_ctzll(pages_)} << shift_;
      restore(start, std::min(int64_t{1} << shift_, size_ - start));
    }
  }

 private:
  int64_t size_ = 0;
  int shift_ = 0;
  uint64_t pages_ = 0;
};

// One on-chip memory. It is allocated at its first use, and holds poison whenever a block starts.
class Memory {
 public:
  // The planes of its marks follow its bytes. Their pages cost nothing until a twin needs them.
  static int64_t plane_bytes(int64_t capacity) {
    return (capacity + kGuardBytes + kHostLineBytes - 1) / kHostLineBytes * kHostLineBytes;
  }

  uint8_t* open(int64_t capacity) {
    if (!bytes_) {
      bytes_.reset(static_cast<uint8_t*>(::operator new(kPlanes * plane_bytes(capacity), kAlignment)));
      std::memset(bytes(), poison_, plane_bytes(capacity));
      dirty_.resize(capacity + kGuardBytes);
    }
    return bytes();
  }

  uint8_t* bytes() { return bytes_.get(); }
  void mark_dirty(int64_t start, int64_t end) { dirty_.mark(start, end); }

  void poison(uint8_t byte) {
    if (std::exchange(poison_, byte) != byte) bytes_.reset();
    if (!bytes_) return;
    dirty_.clean([this](int64_t start, int64_t size) {
      in_short_parts(size,
                     [&](int64_t at, int64_t part) { std::memset(bytes() + start + at, poison_, part); });
    });
  }

 private:
  static constexpr std::align_val_t kAlignment{kHostLineBytes};
  struct Release {
    void operator()(uint8_t* bytes) const { ::operator delete(bytes, kAlignment); }
  };

  std::unique_ptr<uint8_t, Release> bytes_;
  DirtyPages dirty_;
  uint8_t poison_ = kPoison;
};

}  // namespace jumar
