function createPlayer(options = {}) {
  return {
    station: options.station || "Harbour FM",
    volume: options.volume || 50,
  };
}

module.exports = { createPlayer };
