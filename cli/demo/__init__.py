"""The assistant files and the scripts of `phaseline demo`, in English and in Chinese."""
