base: cardboard
mat: pink
