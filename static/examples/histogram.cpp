#include <poplar/Vertex.hpp>
using namespace poplar;

// Counts this tile's samples. The end bins
// also take what lies beyond them.
struct Count : Vertex {
  Input<Vector<float>> samples;
  Output<Vector<int>> bins;
  float low, high;

  void compute() {
    const int last = bins.size() - 1;
    const float width = (high - low) / (last + 1);
    for (int &bin : bins) bin = 0;
    for (float sample : samples) {
      const float at = (sample - low) / width;
      if (at >= last) ++bins[last];
      else ++bins[at > 0 ? int(at) : 0];
    }
  }
};
