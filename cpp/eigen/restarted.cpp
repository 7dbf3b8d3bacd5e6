#include "eigen/restarted.hpp"

#include <Spectra/SymEigsSolver.h>

namespace varilens::eigen {
namespace {

// Spectra's QR iteration can fail once its basis outgrows the operator's rank, as with few masses. Adding
// this much of the identity gives full rank, and changes no eigenvector.
constexpr double lift = 1e-8;

// Spectra's thresholds are absolute, so it is shown an operator of a size near one.
struct ScaledOperator {
  using Scalar = double;

  const Operator& apply;
  Eigen::Index size;
  double scale;

  Eigen::Index rows() const { return size; }
  Eigen::Index cols() const { return size; }
  void perform_op(const double* x, double* y) const {
    apply(x, y);
    Eigen::Map<Eigen::VectorXd> image(y, size);
    image = image * (1 / scale) + lift * Eigen::Map<const Eigen::VectorXd>(x, size);
  }
};

struct Solver : Spectra::SymEigsSolver<ScaledOperator> {
  using SymEigsSolver::SymEigsSolver;

  // init() does not reorthogonalise the first residual. Within a tight cluster that is mostly round-off, and
  // the run would then report mixtures of the cluster's eigenvectors as converged.
  void start_from(const Eigen::VectorXd& start) {
    init(start.data());
    const auto first = m_fac.matrix_V().col(0);
    auto& residual = const_cast<Eigen::VectorXd&>(m_fac.vector_f());
    residual = m_fac.f_norm() * (residual - first.dot(residual) * first).normalized();
  }

  // eigenvalues() would leave out those that have not converged.
  Eigen::VectorXd ritz_values() const { return m_ritz_val.head(m_nev).array() - lift; }
};

}  // namespace

RitzPairs largest_by_restarts(const Operator& apply, const Eigen::VectorXd& start, Eigen::Index count,
                              Eigen::Index basis_size, Eigen::Index restarts, double tolerance) {
  Eigen::VectorXd image(start.size());
  apply(start.data(), image.data());
  ScaledOperator scaled{apply, start.size(), image.stableNorm() / start.norm()};
  if (!std::isnormal(scaled.scale)) return {Eigen::VectorXd::Zero(count), {}};
  Solver solver(scaled, count, basis_size);
  solver.start_from(start);
  solver.compute(Spectra::SortRule::LargestAlge, restarts, tolerance);
  const bool converged = solver.info() == Spectra::CompInfo::Successful;
  return {scaled.scale * solver.ritz_values(), converged ? solver.eigenvectors() : Eigen::MatrixXd()};
}

}  // namespace varilens::eigen
