const { createPlayer } = require("./player");

const player = createPlayer({ volume: 0 });
console.log(`Playing ${player.station} at volume ${player.volume}`);
