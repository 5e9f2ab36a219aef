"""The laws of other solvers, added as a user would add them."""

from dataclasses import replace

from rvefactory.laws import IDENTITY, J2, Elastic, Isotropic, Update, log


class LogNeoHookean(Isotropic):
    """That of FANS: J sigma = G (b - 1) + lambda ln J."""

    def update(self, motion, state):
        volume, lame = motion.volume_ratio, self.bulk - 2 / 3 * self.shear
        kirchhoff = self.shear * (motion.stretch - IDENTITY) + lame * log(volume) * IDENTITY
        return Update(kirchhoff / volume)


class Kirchhoff:
    """Reads a law's stress as J sigma."""

    def update(self, motion, state):
        update = super().update(motion, state)
        return replace(update, stress=update.stress / motion.volume_ratio)


class KirchhoffJ2(Kirchhoff, J2):
    pass


class KirchhoffElastic(Kirchhoff, Elastic):
    pass
