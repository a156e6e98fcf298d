kind: function
function: ??? # my_module.difficulty, from a batch's (x, y) to a number for each example
