// L0C's unit flags: a phased matmul waits for clear ones and a phased drain for set ones; Final flips them.
#pragma once

#include <vector>

#include "exec/core.h"

namespace jumar {

inline bool is_drain(UnitFlag flag) { return flag == UnitFlag::DrainPartial || flag == UnitFlag::DrainFinal; }
inline bool is_final(UnitFlag flag) { return flag == UnitFlag::FillFinal || flag == UnitFlag::DrainFinal; }

constexpr int64_t kUnitBytes = 512;

inline Units units_of(const Span& bytes) {
  Units units;
  const auto count = static_cast<int64_t>(units.size());
  clip(bytes, 0, count * kUnitBytes, [&](const Span& part) {
    for_each_run(part, [&](int64_t start) {
      const int64_t first = start / kUnitBytes, last = (start + part.run - 1) / kUnitBytes;
      units |= Units().set() >> (count - 1 - last + first) << first;
    });
  });
  return units;
}

// The offset in L0C of the first of them, of which there must be one.
inline int64_t first_byte(const Units& units) {
  int64_t unit = 0;
  while (!units[unit]) ++unit;
  return unit * kUnitBytes;
}

class UnitFlags {
 public:
  void clear() {
    set_.reset();
    flips_.clear();
    users_.clear();
  }

  const Units& set() const { return set_; }
  Units awaited_by(const Pending& instruction) const {
    return instruction.units & (is_drain(instruction.unit_flag) ? ~set_ : set_);
  }

  // The latest phased instruction on the unit that holds this byte.
  Place latest(int64_t offset) const {
    for (const auto& [units, place] : users_) {
      if (units[offset / kUnitBytes]) return place;
    }
    return {};
  }

  // Calls receive(signal) for the flips that the instruction waited for.
  template <typename Receive>
  void enter(const Pending& instruction, Receive receive) {
    for (const auto& [units, signal] : flips_) {
      if ((units & instruction.units).any()) receive(signal);
    }
    assign(users_, instruction.units, instruction.place);
  }

  void flip(const Pending& instruction, const Signal& signal) {
    set_ ^= instruction.units;
    assign(flips_, instruction.units, signal);
  }

 private:
  // A value for each of some disjoint sets of units.
  template <typename Value>
  using ByUnits = std::vector<std::pair<Units, Value>>;

  template <typename Value>
  static void assign(ByUnits<Value>& values, const Units& units, const Value& value) {
    for (auto& old : values) old.first &= ~units;
    values.erase(
        std::remove_if(values.begin(), values.end(), [](const auto& old) { return old.first.none(); }),
        values.end());
    values.emplace_back(units, value);
  }

  Units set_;
  ByUnits<Signal> flips_;
  ByUnits<Place> users_;
};

}  // namespace jumar
