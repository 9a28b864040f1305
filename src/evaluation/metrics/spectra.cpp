#include "evaluation/metrics/spectra.h"

#include <unsupported/Eigen/FFT>

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "model/tensor/convert.h"

namespace onnxquant {
namespace {

constexpr std::size_t spectrum_window = 1024;
constexpr std::size_t spectrum_hop = spectrum_window / 2;

bool has_shape_of_sound(const Tensor& tensor) {
  constexpr std::int64_t shortest = 4096;
  constexpr std::size_t most_rows = 8;
  const auto last =
      std::find_if(tensor.shape().rbegin(), tensor.shape().rend(), [](std::int64_t size) { return size != 1; });
  return is_floating(tensor.type()) && last != tensor.shape().rend() && *last >= shortest &&
         tensor.size() <= most_rows * static_cast<std::size_t>(*last);
}

// Neighbouring values of a sound are alike, and those of logits or of an embedding are not.
bool swings_like_sound(std::span<const float> values) {
  double sum = 0;
  double squares = 0;
  double neighbours = 0;
  for (std::size_t at = 1; at < values.size(); ++at) {
    sum += values[at];
    squares += double{values[at]} * values[at];
    neighbours += double{values[at]} * values[at - 1];
  }
  const bool is_centred = sum * sum < 0.1 * squares * static_cast<double>(values.size());
  return std::isfinite(squares) && is_centred && neighbours > 0.3 * squares;
}

// Returns the first bin of each band, and the end of the last. They are spaced like the mel scale at 22 kHz.
std::vector<std::size_t> band_edges() {
  constexpr int bands = 40;
  constexpr double highest = 11025.0 / 700;
  constexpr std::size_t bins = (spectrum_window / 2) + 1;
  std::vector<std::size_t> edges;
  for (int band = 0; band <= bands; ++band)
    edges.push_back(
        static_cast<std::size_t>(std::lround(std::expm1(std::log1p(highest) * band / bands) / highest * bins)));
  return edges;
}

std::vector<float> spectral_magnitudes(std::span<const float> values) {
  Eigen::FFT<float> fft;
  fft.SetFlag(Eigen::FFT<float>::HalfSpectrum);
  std::vector<float> window(spectrum_window);
  for (std::size_t at = 0; at < spectrum_window; ++at)
    window[at] = std::sin(std::numbers::pi_v<float> * static_cast<float>(at) / spectrum_window);
  const std::vector<std::size_t> edges = band_edges();
  std::vector<float> frame(spectrum_window);
  std::vector<std::complex<float>> spectrum;
  std::vector<float> magnitudes;
  for (std::size_t start = 0; start < values.size(); start += spectrum_hop) {
    for (std::size_t at = 0; at < spectrum_window; ++at)
      frame[at] = start + at < values.size() ? window[at] * values[start + at] : 0;
    fft.fwd(spectrum, frame);
    for (std::size_t band = 1; band < edges.size(); ++band) {
      float power = 0;
      for (std::size_t bin = edges[band - 1]; bin < edges[band]; ++bin) power += std::norm(spectrum[bin]);
      magnitudes.push_back(std::sqrt(power));
    }
  }
  return magnitudes;
}

}  // namespace

bool replace_waveforms_by_spectra(Tensor& expected, Tensor& actual) {
  if (!has_shape_of_sound(expected) || expected.shape() != actual.shape() || expected.type() != actual.type())
    return false;
  const std::vector<float> sound = to_floats(expected);
  if (!swings_like_sound(sound)) return false;
  expected = Tensor::vector(spectral_magnitudes(sound));
  actual = Tensor::vector(spectral_magnitudes(to_floats(actual)));
  return true;
}

}  // namespace onnxquant
