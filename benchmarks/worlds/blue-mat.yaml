base: cardboard
mat: blue
