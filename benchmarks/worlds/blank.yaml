base: cardboard
picture: none
