base: cardboard
mat: black
