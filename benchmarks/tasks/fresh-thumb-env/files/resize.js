const settings = require("./settings");

function thumbnail(file) {
  return { file, width: settings.small, quality: settings.quality };
}

function fullSize(file) {
  return { file, width: settings.large, quality: settings.quality };
}

module.exports = { thumbnail, fullSize };
