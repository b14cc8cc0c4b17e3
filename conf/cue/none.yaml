place: none
