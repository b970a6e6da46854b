from qtt.fits.akaike import AkaikeFit as Priced

__all__ = ["Priced"]
