const { clamp } = require("./clamp");

const MAX_HP = 100;

function changeHp(hp, amount) {
  return clamp(hp + amount, 0, MAX_HP);
}

console.log(changeHp(90, 25));
console.log(changeHp(10, -40));
