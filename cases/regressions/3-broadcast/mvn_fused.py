from gpudiff.ops.mvn import mvn


def mvn_fused(x, operand, eps, eps_mode, normalize_variance):
    """MVN over the last axis, and the multiplication that a graph compiler fuses into it."""
    return mvn(x, -1, eps, eps_mode, normalize_variance) * operand
