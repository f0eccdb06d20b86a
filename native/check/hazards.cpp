#include "check/hazards.h"

#include <algorithm>

namespace jumar::trace {

void Hazards::start(const Plan& plan) {
  started_ = stores_before_loads_ = loads_before_stores_ = stores_before_stores_ = any_barrier_ = now_;
  stored_.resize(plan.memory_size);
  loaded_.resize(plan.memory_size);
  latest_.assign(plan.point_count, 0);
  seen_stores_.assign(plan.point_count, 0);
}

void Hazards::add(const Plan& plan, const Stretch& stretch, bool suspect, std::vector<Hazard>& found) {
  now_ += kPointFactor - now_ % kPointFactor + stretch.point;
  const Kind kind = plan.points()[stretch.point].kind;
  if (kind == Kind::Barrier) return pass_barrier(static_cast<uint32_t>(stretch.start));
  if (kind == Kind::Load) return load(plan, stretch, suspect, found);
  store(plan, stretch, suspect, found);
}

int32_t Hazards::storer_of(const Stretch& stretch) const {
  const auto [oldest, latest] = std::minmax_element(&stored_[stretch.start], stored_.data() + stretch.end);
  return *oldest > started_ ? static_cast<int32_t>(*latest % kPointFactor) : -1;
}

void Hazards::pass_barrier(uint32_t orders) {
  any_barrier_ = now_;
  if ((orders & kStoreLoad) != 0) stores_before_loads_ = now_;
  if ((orders & kLoadStore) != 0) loads_before_stores_ = now_;
  if ((orders & kStoreStore) != 0) stores_before_stores_ = now_;
}

void Hazards::load(const Plan& plan, const Stretch& stretch, bool suspect, std::vector<Hazard>& found) {
  const Stamp writer = suspect ? newest(stored_, stretch) : 0;
  latest_[stretch.point] = now_;
  seen_stores_[stretch.point] = std::max(stores_before_loads_, writer);
  if (!suspect) return;
  if (unordered(plan, writer, stores_before_loads_, stretch)) {
    // Only the first lane is sure to be used.
    const Stamp first = stored_[stretch.start];
    const bool certain = unordered(plan, first, stores_before_loads_, stretch);
    const Fault fault = first < any_barrier_ ? Fault::StoreLoadWrongBarrier : Fault::StoreLoad;
    found.push_back(
        hazard(certain ? fault : Fault::StoreLoadInPart, stretch, stored_, certain ? first : writer));
  }
  std::fill(loaded_.begin() + stretch.start, loaded_.begin() + stretch.end, now_);
}

void Hazards::store(const Plan& plan, const Stretch& stretch, bool suspect, std::vector<Hazard>& found) {
  std::for_each_n(plan.dependencies(), plan.dependency_count, [&](const Dependency& dependency) {
    if (dependency.store != stretch.point) return;
    loads_before_stores_ = std::max(loads_before_stores_, latest_[dependency.load]);
    stores_before_stores_ = std::max(stores_before_stores_, seen_stores_[dependency.load]);
  });
  if (!suspect) return;
  const Stamp writer = newest(stored_, stretch);
  if (unordered(plan, writer, stores_before_stores_, stretch)) {
    const Fault fault = writer < any_barrier_ ? Fault::StoreStoreWrongBarrier : Fault::StoreStore;
    found.push_back(hazard(fault, stretch, stored_, writer));
  }
  const Stamp reader = newest(loaded_, stretch);
  if (unordered(plan, reader, loads_before_stores_, stretch)) {
    Hazard overtaken = hazard(Fault::LoadStoreInPart, stretch, loaded_, reader);
    const int64_t first = overtaken.shared.start;
    if (first == 0 || loaded_[first - 1] < reader) overtaken.fault = Fault::LoadStore;  // its first lane
    found.push_back(overtaken);
  }
  std::fill(stored_.begin() + stretch.start, stored_.begin() + stretch.end, now_);
}

Hazards::Stamp Hazards::newest(const Stamps& stamps, const Stretch& stretch) const {
  Stamp found = started_;
  for (int64_t byte = stretch.start; byte < stretch.end; ++byte) found = std::max(found, stamps[byte]);
  return found;
}

bool Hazards::unordered(const Plan& plan, Stamp earlier, Stamp ordered_up_to, const Stretch& stretch) {
  if (earlier <= ordered_up_to) return false;
  const int64_t other = earlier % kPointFactor;
  return other != stretch.point &&
         (plan.points()[other].registers & plan.points()[stretch.point].registers) == 0;
}

Hazards::Hazard Hazards::hazard(Fault fault, const Stretch& stretch, const Stamps& stamps, Stamp earlier) {
  Stretch shared = stretch;
  while (stamps[shared.start] != earlier) ++shared.start;
  while (stamps[shared.end - 1] != earlier) --shared.end;
  return {fault, shared, static_cast<int32_t>(earlier % kPointFactor)};
}

}  // namespace jumar::trace
