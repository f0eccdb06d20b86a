#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace jumar {

// A queue that reuses its elements, and so whatever memory they own.
template <typename T>
class Ring {
 public:
  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }
  T& operator[](size_t index) { return slots_[(head_ + index) & mask_]; }
  const T& operator[](size_t index) const { return slots_[(head_ + index) & mask_]; }
  T& front() { return slots_[head_]; }
  const T& front() const { return slots_[head_]; }

  // The new last element, which still holds an old value.
  T& push() {
    if (slots_.empty() || size_ > mask_) grow();
    return (*this)[size_++];
  }

  void pop() { head_ = --size_ == 0 ? 0 : (head_ + 1) & mask_; }
  void clear() { head_ = size_ = 0; }

 private:
  void grow() {
    std::rotate(slots_.begin(), slots_.begin() + static_cast<ptrdiff_t>(head_), slots_.end());
    slots_.resize(std::max<size_t>(2, 2 * slots_.size()));
    head_ = 0;
    mask_ = slots_.size() - 1;
  }

  std::vector<T> slots_;
  size_t head_ = 0, size_ = 0, mask_ = 0;
};

}  // namespace jumar
