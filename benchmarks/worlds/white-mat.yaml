base: cardboard
mat: white
