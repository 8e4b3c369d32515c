// Prints the bytes that this machine reads from memory in a second, and the int8 operations that
// it does in one, using OMP_NUM_THREADS threads. Each is the best of several tries.
#include <immintrin.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#if defined(__AVX512VNNI__)
typedef __m512i Vector;
#define DOT(sum, a, b) _mm512_dpbusd_epi32(sum, a, b)
#elif defined(__AVXVNNI__)
typedef __m256i Vector;
#define DOT(sum, a, b) _mm256_dpbusd_avx_epi32(sum, a, b)
#else
typedef __m256i Vector;
#define DOT(sum, a, b) \
  _mm256_add_epi32(sum, _mm256_madd_epi16(_mm256_maddubs_epi16(a, b), _mm256_set1_epi16(1)))
#endif

enum { TRIES = 8, STREAMS = 4, SUMS = 12, DOTS = 1 << 22, HUGE_PAGE = 2 << 20 };
static const size_t BYTES = 512 << 20;  // far beyond any cache
static volatile long long sink;

// Several streams a thread keep more reads in flight than one does.
static double read_rate(const Vector *memory) {
  const size_t length = BYTES / sizeof(Vector) / STREAMS;
  const double start = omp_get_wtime();
#pragma omp parallel
  {
    Vector sum = {0};
#pragma omp for schedule(static) nowait
    for (size_t at = 0; at < length; at++)
      for (int stream = 0; stream < STREAMS; stream++) sum ^= memory[stream * length + at];
    for (size_t lane = 0; lane < sizeof(Vector) / sizeof sum[0]; lane++) sink = sum[lane];
  }
  return BYTES / (omp_get_wtime() - start);
}

static double dot_rate(void) {
  const double start = omp_get_wtime();
#pragma omp parallel
  {
    Vector sums[SUMS] = {0}, operand = {1};
    for (int step = 0; step < DOTS; step++) {
#pragma GCC unroll 12
      for (int each = 0; each < SUMS; each++) {
        sums[each] = DOT(sums[each], operand, operand);
        // Hides the values, or the compiler would do one product for all the sums.
        __asm__ volatile("" : "+v"(sums[each]), "+v"(operand));
      }
    }
  }
  const double operations = 2.0 * sizeof(Vector) * SUMS * DOTS * omp_get_max_threads();
  return operations / (omp_get_wtime() - start);
}

int main(void) {
  Vector *memory = aligned_alloc(HUGE_PAGE, BYTES);
  if (!memory) return 1;
  madvise(memory, BYTES, MADV_HUGEPAGE);
  memset(memory, 1, BYTES);
  double bytes = 0, operations = 0;
  for (int each = 0; each < TRIES; each++) {
    const double read = read_rate(memory), dot = dot_rate();
    if (read > bytes) bytes = read;
    if (dot > operations) operations = dot;
  }
  printf("%.0f %.0f\n", bytes, operations);
}
