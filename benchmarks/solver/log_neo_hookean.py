"""The hyperelastic law of FANS, added as a user would add it."""

from rvefactory.laws import IDENTITY, Isotropic, Update, log


class LogNeoHookean(Isotropic):
    """J sigma = G (b - 1) + lambda ln J."""

    def update(self, motion, state):
        volume, lame = motion.volume_ratio, self.bulk - 2 / 3 * self.shear
        kirchhoff = self.shear * (motion.stretch - IDENTITY) + lame * log(volume) * IDENTITY
        return Update(kirchhoff / volume)
