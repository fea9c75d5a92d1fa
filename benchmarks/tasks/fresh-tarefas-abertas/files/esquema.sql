-- SQLite
CREATE TABLE tarefas (
    id INTEGER PRIMARY KEY,
    titulo TEXT NOT NULL,
    concluida_em TEXT
);

INSERT INTO tarefas VALUES
    (1, 'Pintar o muro', NULL),
    (2, 'Trocar a torneira', '2024-03-02'),
    (3, 'Limpar a calha', NULL);
