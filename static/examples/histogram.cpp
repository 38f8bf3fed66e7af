#include <poplar/Vertex.hpp>
using namespace poplar;

// Counts this tile's samples. The end bins take what lies beyond them.
struct Count : Vertex {
  Input<Vector<float>> samples;
  Output<Vector<int>> bins;
  float low, high;

  void compute() {
    const int last = bins.size() - 1;
    for (int &bin : bins) bin = 0;
    for (float sample : samples) {
      const int bin = (sample - low) / (high - low) * bins.size();
      ++bins[bin < 0 ? 0 : bin > last ? last : bin];
    }
  }
};
