SELECT id, titulo
FROM tarefas
WHERE concluida_em = NULL
ORDER BY id;
