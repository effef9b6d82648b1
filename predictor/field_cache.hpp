// A bounded, thread-safe cache keyed by the fields of a call, exactly as the caller wrote them.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "foretune/value.hpp"

namespace foretune {

/// `Result` must be cheap to copy. Each set has its own lock, which is held for one comparison and one copy.
template <typename Result>
class FieldCache {
 public:
  static constexpr int set_bits = 10;
  static constexpr std::size_t ways = 4;
  static constexpr std::size_t capacity = ways << set_bits;

  /// The cached result, or else that of `compute()`, which runs with no lock held.
  template <typename Compute>
  Result get(std::span<const Field> key, Compute compute) const {
    const std::uint64_t hash = hash_of(key);
    Set& set = sets_[hash >> (64 - set_bits)];
    {
      const std::lock_guard lock(set.lock);
      for (std::size_t way = 0; way < ways; ++way) {
        if (set.hashes[way] == hash && matches(set.entries[way].key, key)) return set.entries[way].result;
      }
    }
    return insert(set, hash, key, compute());
  }

  void clear() const {
    for (Set& set : sets_) {
      const std::lock_guard lock(set.lock);
      set.hashes = {};
    }
  }

 private:
  using Key = std::vector<std::array<std::uint64_t, 2>>;

  class SpinLock {
   public:
    void lock() {
      while (held_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
    }
    void unlock() { held_.store(false, std::memory_order_release); }

   private:
    std::atomic<bool> held_ = false;
  };

  struct Entry {
    Key key;
    Result result;
  };

  struct Set {
    SpinLock lock;
    std::uint8_t oldest = 0;
    std::array<std::uint64_t, ways> hashes = {};
    std::array<Entry, ways> entries;
  };

  // The terms are independent, so their multiplications overlap. The result is odd, and so never an empty way's 0.
  static std::uint64_t hash_of(std::span<const Field> key) {
    std::uint64_t sum = 0;
    for (const Field& field : key) sum += std::rotl(field.value_key() * (field.name_key() | 1), 23);
    return sum * 0x9E3779B97F4A7C15U | 1;
  }

  static bool matches(const Key& stored, std::span<const Field> key) {
    if (stored.size() != key.size()) return false;
    std::uint64_t difference = 0;
    for (std::size_t i = 0; i < key.size(); ++i)
      difference |= (stored[i][0] ^ key[i].name_key()) | (stored[i][1] ^ key[i].value_key());
    return difference == 0;
  }

  [[gnu::noinline]] static Result insert(Set& set, std::uint64_t hash, std::span<const Field> key, Result result) {
    Entry entry{{}, result};
    entry.key.reserve(key.size());
    for (const Field& field : key) entry.key.push_back({field.name_key(), field.value_key()});
    const std::lock_guard lock(set.lock);
    const std::size_t way = set.oldest++ % ways;
    set.hashes[way] = hash;
    std::swap(set.entries[way], entry);  // the old entry is freed after the lock is released
    return result;
  }

  mutable std::vector<Set> sets_ = std::vector<Set>(std::size_t{1} << set_bits);
};

}  // namespace foretune
