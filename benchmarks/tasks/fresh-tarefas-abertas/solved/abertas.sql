SELECT id, titulo
FROM tarefas
WHERE concluida_em IS NULL
ORDER BY id;
