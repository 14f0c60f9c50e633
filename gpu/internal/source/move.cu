// Many small copies, gathers and scatters in one launch. A thread moves an item.
extern "C" __global__ void __launch_bounds__(Threads) moveItems(const Move *__restrict__ moves) {
  const Move move = moves[blockIdx.z];
  const long long item = (long long)blockIdx.x * Threads + threadIdx.x;
  if (item >= move.count) return;
  unsigned *to = move.to + (move.toPlaces ? move.toPlaces[item] : item) * move.words;
  const unsigned *from = move.from + (move.fromPlaces ? move.fromPlaces[item] : item) * move.words;
  for (int word = 0; word < move.words; word++) to[word] = from[word];
}
