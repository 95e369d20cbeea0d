// Which of XLA's dots the plugin's kernel takes, and how it reads them.
#ifndef TXO_FUSION_PRODUCTS_H_
#define TXO_FUSION_PRODUCTS_H_

#include "cc/fusion/view.h"
#include "cc/kernels/fused_product.h"

namespace txo::fusion {

struct ProductSizes {
  int64_t count, rows, columns, depth;
};

bool IsWorthKernel(const ProductSizes& sizes);

// None if the instruction is no dot, or one that XLA does as well.
std::optional<ProductSizes> SizesOfProduct(const HloInstruction* dot);

// Rewrites such a dot as [count, rows, depth] times [count, depth, columns], between transposes and
// reshapes. A sum over the batch that follows it becomes part of the depth.
void MakeCanonical(HloInstruction* dot);

// A view of [count, rows, columns] as the kernel takes it, if it can.
std::optional<StridedMatrices> MatricesOf(const View& view, int64_t rows, int64_t columns,
                                          int64_t array = 0);

// Whether a right side that many products share is better kept in panels; see ProductBatch.
bool PaysToPack(const ProductSizes& sizes, const HloInstruction* dot);

// From [1, depth, columns] to [panels, depth, width], and back.
HloInstruction* IntoPanels(HloInstruction* right);
HloInstruction* OutOfPanels(HloInstruction* panels);

// How a dot reads its right side through OutOfPanels.
View ViewOfPanels(const ProductSizes& sizes, const HloInstruction* dot);

}  // namespace txo::fusion

#endif  // TXO_FUSION_PRODUCTS_H_
